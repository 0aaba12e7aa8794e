"""The controls that the widgets are composed of."""
