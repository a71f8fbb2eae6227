import pytest

from flowqa.errors import InputError
from flowqa.formats.table_files import read_table

FLOWJO = """\
,Count,L | Count,L/CD4 | Count,L/CD8 | Freq. of Parent (%),L/CD4 | Median (FSC-A)
a.fcs,50000,12000,800,12.5,7.5
b.fcs,60000,13001,n/a,3.25,8.5
Mean,55000,12500.5,800,7.88,8
SD,7071,707.8,n/a,6.54,0.7
"""


def summary(text, sample="a.fcs"):
    calls = read_table(text.encode(), "t.csv").samples[sample]
    return {c.path: (c.count, c.parent_count, c.stored_percent) for c in calls}


@pytest.mark.parametrize(
    "text",
    [
        FLOWJO,
        FLOWJO.replace(",", "\t").replace("12.5", "12.5 %").replace(" (%)", ""),
        FLOWJO.replace(",", ";").replace("12000", "12'000"),
        FLOWJO.replace(",", ";").replace("12000", "12,000"),
        FLOWJO.replace(",", ";")
        .replace("12.5", "12,5")
        .replace("3.25", "3,25")
        .replace("12000", "12.000"),
        "Table 1\n\nSample:" + FLOWJO.replace("\n", ",\n"),
    ],
)
def test_flowjo_exports(text):
    table = read_table(text.encode(), "t.csv")
    assert table.events == {"a.fcs": 50000, "b.fcs": 60000}
    assert list(table.samples) == ["a.fcs", "b.fcs"]
    assert summary(text) == {
        ("L",): (12000, 50000, None),
        ("L", "CD4"): (800, 12000, None),
        ("L", "CD8"): (None, 12000, 12.5),
    }
    assert ("L", "CD4") not in summary(text, "b.fcs")


def test_other_frequencies_give_the_percent_of_parent():
    text = (
        ",L | Freq. of Total (%),L/T | Freq. of Total (%),L/T/4 | Freq. of T (%),"
        "L/T/4/N | Freq. of Total (%)\na.fcs,50,10,30,1\n"
    )
    assert [percent for *_, percent in summary(text).values()] == [50, 20, 30, None]


def test_a_row_for_each_population():
    text = "sample,population,count\na.fcs,L,100\na.fcs,L/T,40\nb.fcs,L,7\n"
    assert summary(text) == {("L",): (100, None, None), ("L", "T"): (40, 100, None)}


@pytest.mark.parametrize(
    "text",
    [
        "name,Population,Parent,Count\na.fcs,/L,root,100\na.fcs,/L/T,/L,40\na.fcs,/L/T/4,/L/T,9\n",
        "sample,pop,parent,count\na.fcs,L,,100\na.fcs,T,L,40\na.fcs,T/4,T,9\n",
        "Sample:,L | Count,L/T | Count,L/T/4 | Count\n1: a.fcs,100,40,9\n",
    ],
)
def test_other_ways_to_give_the_hierarchy(text):
    assert summary(text) == {
        ("L",): (100, None, None),
        ("L", "T"): (40, 100, None),
        ("L", "T", "4"): (9, 40, None),
    }


def test_a_stated_percentage_stands_where_the_parent_is_not_shown():
    text = "Tube Name,All Events #Events,P1 #Events,P2 #Events,P2 %Parent\na,200,100,40,40.0\n"
    assert summary(text, "a") == {("P1",): (100, 200, None), ("P2",): (40, None, 40)}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b.fcs", "a.fcs", "two different values"),
        ("12.5", "112.5", "not a percentage"),
        ("12000", "120.5", "not a count"),
        ("12000", "-4", "not a count"),
        ("b.fcs", "", "names no sample"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(InputError, match=message):
        summary(FLOWJO.replace(old, new))
