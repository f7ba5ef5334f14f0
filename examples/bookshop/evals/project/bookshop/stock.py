"""What is on the shelves."""

COPIES = {"9780000000002": 3, "9780000000019": 0}


def copies_of(isbn: str) -> int:
    return COPIES.get(isbn, 0)
