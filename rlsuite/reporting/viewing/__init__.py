"""Windows and GIFs: watching a policy, and playing a game yourself."""
