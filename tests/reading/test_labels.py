import polars as pl

from foretell.table.names import other_spellings, spelling_notes


def test_the_rarer_spellings_are_named():
    labels = pl.Series(["NORTH", "North", "North", "South", "North.", None, "Ｎｏｒｔｈ"])
    found = other_spellings(labels)
    assert found.select("label", "position").rows() == [("NORTH", 0), ("North.", 4), ("Ｎｏｒｔｈ", 6)]
    assert set(found["usual"]) == {"North"}


def test_only_names_that_are_alike_get_a_note():
    keys = pl.DataFrame({"shop": ["North", "north"], "item": ["a", "b"], "code": [1, 1]})
    assert ["'North' and 'north'" in note for note in spelling_notes(keys)] == [True]
