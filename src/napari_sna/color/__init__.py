"""Color distances, distance maps, clustering and region growing."""
