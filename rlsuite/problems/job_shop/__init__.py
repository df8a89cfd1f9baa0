"""The job shop as a problem: users' files, schedules and their check, the rules, and CP-SAT."""
