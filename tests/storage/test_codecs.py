"""One declaration writes a field, reads it, and names it when it is wrong."""

import gc
from dataclasses import dataclass

import pytest

import irls
from irls.storage.codecs import TEXT, Context, integer, list_of, record, variants
from irls.storage.fields import Field, Malformed
from tests.fixtures.generate import ROOT


@dataclass
class Tally:
    counts: list[int]
    labels: list[str]


TALLY = record(Tally, counts=list_of(integer(), "names"), names=("labels", list_of(TEXT)))
KINDS = variants({"tally": (Tally, TALLY)})


def test_a_size_may_come_from_a_later_field():
    written = KINDS.write(Tally([3], ["a"]))
    assert list(written.items()) == [("kind", "tally"), ("counts", [3]), ("names", ["a"])]
    assert KINDS.read(Field(written), None) == Tally([3], ["a"])
    with pytest.raises(Malformed, match="counts must be a list of 2"):
        KINDS.read(Field(written | {"names": ["a", "b"]}), None)


def test_a_class_without_a_declaration_is_not_saved():
    with pytest.raises(TypeError, match="No saved form is declared for str"):
        KINDS.write("text")


def test_loading_leaves_none_of_the_file_in_memory():
    gc.collect()
    gc.disable()
    try:
        irls.load(ROOT / "version_3" / "elastic_net.json")
        assert not any(type(each) is Context for each in gc.get_objects())
    finally:
        gc.enable()
