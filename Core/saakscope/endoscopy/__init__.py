"""Walls, routes, distances and pictures for a flight through the nose."""
