"""Job-shop scheduling by dispatching."""
