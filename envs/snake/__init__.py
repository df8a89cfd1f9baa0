"""Snake: its dynamics, observations and rendering."""
