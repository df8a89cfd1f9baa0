from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsuite.errors import InputError
from rlsuite.problems.routing.nodes_file import NodesSettings, read_nodes

TOUR = """NAME : THEREOF
COMMENT : a triangle: 3, 4 and 5 EOF
TYPE : TSP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 0
3 3 4.4
EOF
"""
VEHICLES = TOUR.replace("TSP", "CVRP\nCAPACITY : 10").replace(
    "\nEOF", "\nDEMAND_SECTION\n1 4\n2 0\n3 7\nDEPOT_SECTION\n2\n-1\nEOF"
)
STOPS = "name,x,y,demand\nA,0,-1.5,4\nDepot,3,0,0\nC,3,4.25,2.5\n"
MATRIX = np.array([[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]])


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("nodes") / "nodes.txt"

    def read_text(text, **flags):
        path.write_text(text)
        return read_nodes(path, NodesSettings.from_mapping(flags))

    return read_text


def make_matrix_file(matrix_format, weights):
    header = f"TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {matrix_format}\n"
    return f"{header}EDGE_WEIGHT_SECTION\n{weights}\n"


@pytest.mark.parametrize(("metric", "distances"), [("EUC_2D", [3, 4, 5]), ("CEIL_2D", [3, 5, 6]), ("ATT", [1, 2, 2])])
def test_each_metric_has_its_own_rounding(read_content, metric, distances):
    assert read_content(TOUR.replace("EUC_2D", metric)).compute_distances([0, 1, 2], [1, 2, 0]).tolist() == distances


def test_half_rounds_up(read_content):
    assert read_content(TOUR.replace("4.4", "4.5")).compute_distances(1, 2) == 5


def test_geo_reads_minutes_and_a_table_reads_degrees(read_content):
    # Half a degree of a meridian is 55.66 km on TSPLIB's globe, which rounds up, and 55.6 km on the mean one.
    geo = read_content(TOUR.replace("EUC_2D", "GEO").replace("2 3 0", "2 -0.30 0"))
    assert geo.compute_distances(0, [0, 1]).tolist() == [0, 56]
    table = read_content("Lng;Lat\n179,75;0\n-179,75;0\n")
    assert table.compute_distances(0, 1) == pytest.approx(55.5975, abs=1e-3)
    assert np.linalg.norm(np.subtract(*table.plane_points)) == pytest.approx(np.radians(0.5))


@pytest.mark.parametrize(
    ("matrix_format", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0\n4 5 2 4 0 6 3 5 6 0"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_ROW", "1\n2\n4\n3\n5\n6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0\n4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_matrix_formats_agree(read_content, matrix_format, weights):
    assert read_content(make_matrix_file(matrix_format, weights)).data.tolist() == MATRIX.tolist()


@pytest.mark.parametrize(
    "change_text",
    [
        str,
        str.lower,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n").replace(" ", "\t"),
        lambda text: text.replace("1 0 0\n2 3 0", "2 3 0\n1 0 0").replace("1 4\n2 0", "2 0\n1 4"),
        lambda text: text.removesuffix("EOF\n").replace("_SECTION", "_SECTION:"),
    ],
)
def test_spelling_and_row_order_do_not_matter(read_content, change_text):
    instance = read_content(change_text(VEHICLES))
    assert instance.data.tolist() == [[0, 0], [3, 0], [3, 4.4]]
    assert (instance.depot, instance.demands, instance.capacity) == (1, [4, 0, 7], 10)


@pytest.mark.parametrize(
    "text",
    [
        STOPS,
        "Monday\n\nStop name;X (km);Y (km);Qty;note\nA;0;-1,5;4;\n\nDepot;3;0;;ring\nC;3;4,25;2,5\nTotal;;;6,5\n",
        "id\tdemand\ty\tx\tCustomerName\n7\t4\t-1.5\t0\tA\n8\t0\t0\t3\tDepot\n9\t2.5\t4.25\t3\tC\n",
        STOPS.replace(",", " "),
        STOPS.replace("name,x,y", "Address,POINT_X,POINT_Y"),
        "City,Customer ID,x,y,demand\nU,A,0,-1.5,4\nU,Depot,3,0,0\nV,C,3,4.25,2.5\n",
    ],
)
def test_tables_as_people_save_them_agree(read_content, text):
    instance = read_content(text, capacity=5)
    assert (instance.names, instance.data.tolist()) == (["A", "Depot", "C"], [[0, -1.5], [3, 0], [3, 4.25]])
    assert (instance.depot, instance.demands, instance.capacity) == (1, [4, 0, Decimal("2.5")], 5)


def test_columns_without_a_meaning_are_listed(read_content):
    instance = read_content("stop_id,stop_name,stop_lat,stop_lon,,Driver notes,\n1,A,1,2,9:00,,\n2,A,3,4\n")
    assert (instance.names, instance.data.tolist()) == (["A", "A"], [[1, 2], [3, 4]])
    assert instance.ignored_columns == ["stop_id", "column 5", "Driver notes"]


@pytest.mark.parametrize(
    "heading",
    ["timewindow", "DUEDATE", "tw1", "TWStart", "From", "Delivery date", "max_km", "Depot", "demand2", "m3", "Boxes"],
)
def test_constraint_or_second_load_is_refused_in_any_spelling(read_content, heading):
    with pytest.raises(InputError, match=heading):
        read_content(STOPS.replace("demand", f"demand,{heading}"), capacity=5)


@given(
    st.lists(st.tuples(*[st.decimals(-90, 90, places=4)] * 2).filter(any), min_size=2, max_size=8),
    st.sampled_from(",;\t"),
)
def test_coordinates_round_trip(read_content, points, separator):
    text = "".join(f"{first}{separator}{second}\n" for first, second in [("lat", "lon"), *points])
    instance = read_content(text.replace(".", ",") if separator == ";" else text)
    assert (instance.metric, instance.data.tolist()) == ("great_circle", np.array(points, float).tolist())


@given(st.integers(0, len(VEHICLES)), st.integers(0, 12), st.text(" \n:-.019eEX_", max_size=3))
def test_damaged_file_is_read_or_refused_without_a_crash(read_content, index, length, replacement):
    try:
        instance = read_content(VEHICLES[:index] + replacement + VEHICLES[index + length :])
    except InputError:
        return
    assert instance.data.shape == (3, 2) and np.isfinite(instance.data).all()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (TOUR.replace("EUC_2D", "MAN_2D"), {}, "EDGE_WEIGHT_TYPE MAN_2D is not supported"),
        (TOUR.replace("TSP", "ATSP"), {}, "TYPE ATSP is not supported"),
        (TOUR.replace("\nEOF", "\nFIXED_EDGES_SECTION\n1 2\n-1\nEOF"), {}, "FIXED_EDGES_SECTION: not modelled"),
        (TOUR.replace("TSP", "TSP\nCAPACITY: 3"), {}, "CAPACITY: not modelled for TYPE TSP"),
        (VEHICLES.replace("CVRP", "CVRP\nDISTANCE : 9\nSERVICE_TIME : 1"), {}, "DISTANCE and SERVICE_TIME: not"),
        (VEHICLES.replace("CVRP", "CVRP\nVEHICLES : 2"), {}, "VEHICLES: not modelled"),
        (VEHICLES.replace("CVRP", "CVRP\nCAPACITY : 20"), {}, "CAPACITY occurs more than once"),
        (VEHICLES.replace("2\n-1", "2\n1\n-1"), {}, "has 2 depots"),
        (VEHICLES.replace("3 7", "3 11"), {}, "node '3' has a demand of 11, above the capacity of 10"),
        (VEHICLES.replace("3 7", "3 -7"), {}, "a demand is -7"),
        (VEHICLES, {"capacity": 20}, "--capacity applies to a table"),
        (TOUR.replace("3 3 4.4\n", ""), {}, "has 2 rows, but DIMENSION is 3"),
        (TOUR.replace("3 3 4.4", "2 3 4"), {}, "lacks node 3"),
        (TOUR.replace("4.4", "nan"), {}, "NODE_COORD_SECTION"),
        (TOUR.replace("4.4", "4 1"), {}, "row 3 of NODE_COORD_SECTION has 4 numbers"),
        (TOUR.replace("DIMENSION : 3", "DIMENSION : 20001"), {}, "limit of 20,000"),
        (make_matrix_file("FULL_MATRIX", "0 9 2 3 1 0 4 5 2 4 0 6 3 5 6 0"), {}, "asymmetric.*nodes 1 and 2"),
        (make_matrix_file("UPPER_ROW", "1 2"), {}, "has 2 numbers; UPPER_ROW needs 6"),
        (STOPS, {}, "give the vehicles' --capacity"),
        (STOPS.replace("Depot,3,0,0", "B,3,0,1"), {"capacity": 5}, "add a row for it"),
        (STOPS.replace("3,0,0", "3,0,1").replace(",4\n", ",0\n"), {"capacity": 5}, "'Depot' has a demand of 1"),
        (STOPS.replace("3,0,0", "3,0,-"), {"capacity": 5}, "row 3, column demand: '-' is not a number"),
        (STOPS.replace(",4\n", ",\n"), {"capacity": 5}, "row 2, column demand: the number is missing"),
        ("name,x,y,demand\nWarehouse,0,0,0\nHome Depot,1,1,0\n", {"capacity": 5}, "may both be depots"),
        ("x (m),y (mi)\n0,0\n1,1\n", {}, "in the same unit"),
        ("x (lon),y (lat)\n4,52\n5,53\n", {}, "rename the columns to 'longitude'"),
        ("lat (rad),lon (rad)\n1,0\n1,1\n", {}, "must be in decimal degrees"),
        ("lat,lon\n52,4\n0,0\n", {}, "row 3 has latitude and longitude 0"),
        ("x,y\n0,0\n", {}, "at least 2 stops, and the table has 1"),
        ("CUST NO.  XCOORD.  YCOORD.  DEMAND  READY TIME\n0 4 5 0 0\n", {}, "Solomon's format, whose time windows"),
        (TOUR.replace("4.4", "4,4"), {}, "NODE_COORD_SECTION: .*float: '4,4'"),
        (STOPS.replace("Depot", "B").replace(",4\n", ",0\n"), {"capacity": 5}, "there are 2: give --depot"),
        (STOPS, {"capacity": 5, "depot": "c"}, "the depot 'C' has a demand of 2.5"),
        (STOPS.replace("2.5", "-2"), {"capacity": 5}, "row 4, column demand.*pickups"),
        (STOPS.replace("demand", "demand,Time window"), {"capacity": 5}, "'Time window' is a constraint"),
        (STOPS.replace("demand", "Weight (kg)"), {}, r"rename 'Weight \(kg\)' to 'demand'"),
        (STOPS.replace("y,", "z,"), {}, "row 1 has no y column"),
        ("x,y\n0,0\n1,1\n", {"capacity": 5}, "--capacity needs a demand column"),
        ("lat,lon\n0,0\n91,1\n", {}, "row 3, column latitude: '91' must be within ±90"),
        ("x,y,lat,lon\n0,0,0,0\n1,1,1,1\n", {}, "remove or rename one pair"),
        ("x,y\n" + "0,0\n" * 20_001, {}, "limit of 20,000"),
        ("", {}, "found neither"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_unmodelled_or_malformed_input_is_refused_by_name(read_content, text, flags, message):
    with pytest.raises(InputError, match=message):
        read_content(text, **flags)
