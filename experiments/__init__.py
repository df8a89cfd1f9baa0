"""One file per experiment. A new file here is found by its name, with nothing else to edit."""
