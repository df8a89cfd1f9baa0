"""The travelling salesman problem and capacitated vehicle routing."""
