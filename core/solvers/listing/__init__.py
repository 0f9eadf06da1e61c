"""From a map's objects to a list: how like the bags' targets each is, and how many there are."""
