"""Running a policy without training it: episodes, decoding, matches and the environment checker."""
