"""Baum–Welch over statistics that add up, wherever the data lives."""
