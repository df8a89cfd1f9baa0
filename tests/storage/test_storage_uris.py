import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow.fs import FileSystem

from rlsuite.errors import InputError
from rlsuite.storage.remote import get_local_path, join_location


def test_run_name_goes_before_the_query_of_a_storage_uri():
    assert join_location("s3://bucket/runs/?region=eu", "a b#1?") == "s3://bucket/runs/a%20b%231%3F?region=eu"


def test_password_in_a_storage_uri_is_refused_without_showing_it():
    with pytest.raises(InputError, match="AWS_SECRET_ACCESS_KEY") as caught:
        join_location("s3://key:hunter2@bucket/runs", "run")
    assert "hunter2" not in str(caught.value)


@given(
    st.text(st.characters(exclude_characters="/\0", exclude_categories=["Cs"]), min_size=1, max_size=20).filter(
        lambda name: name.strip(".")
    )
)
def test_run_name_round_trips_through_a_storage_uri(name):
    location = join_location("file:///my bucket#2", name)
    assert FileSystem.from_uri(location)[1] == str(get_local_path(location)) == f"/my bucket#2/{name}"
