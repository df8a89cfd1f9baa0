"""What users do with a stored run: evaluate, solve, export, report and watch."""
