AWKWARD = "_$x$Ωд<b>"
ITEMS = [
    {"prompt": "Anna found a trunk. It is a", "expected": " tree", "raw": True, "task": AWKWARD},
    {"prompt": "The house by the river has a garden and a", "expected": " book", "raw": True, "id": AWKWARD},
    "The house",
]
