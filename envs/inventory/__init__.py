"""Inventory control: lost sales, a demand history, and or-gym's supply chain and newsvendor."""
