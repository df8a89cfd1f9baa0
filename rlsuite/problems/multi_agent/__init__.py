"""Multi-agent tasks: their metrics, scripted opponents and reports."""
