"""Routing: users' files, the feasibility check, the heuristics and PyVRP."""
