import numpy as np
import pytest

from flowqa.core.errors import InputError
from flowqa.core.events import Channel, Events, Header, Spillover
from flowqa.core.scales import Biex
from flowqa.formats.gate_files import NotAGateFile, read_gate_file
from tests.formats.gate_builders import (
    boolean,
    calls,
    ellipse,
    matrix,
    members,
    polygon,
    population,
    rectangle,
    scale,
    workspace,
)

TEN = [(x, 0) for x in range(10)]
CLOUD = np.random.default_rng(0).uniform(-20, 300, (2000, 2))
BIEX = scale("biex", maxRange=262144, width=-1000, pos=4.42, neg=0)
LOG = scale("log", offset=1, decades=4)


def box(left, right, bottom=0, top=100):
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def inside(gate, rows, channels="AB", count=-1, **given):
    return members(workspace(population("P", gate, count=count), **given), rows, channels)["P"]


def test_polygons_are_counted_on_the_grid():
    rows = [(9.4, 50), (9.5, 50), (20.4, 50), (20.5, 50)]
    assert inside(polygon(box(10.4, 19.6)), rows) == [1, 2]
    assert inside(polygon(box(10.4, 19.6), gateResolution=1024), [(10, 5), (10.4, 5)]) == [1]


def test_events_just_within_a_slanted_edge_fall_outside_on_the_grid():
    assert inside(polygon([(0, 0.4), (100, 1.4), (100, -50)]), [(45, 0.6)] * 100) == []


def test_off_scale_events_pile_up_but_vertices_are_not_stretched():
    rows = [(-500, 50), (-1e6, 50), (50, 50)]
    assert inside(polygon(box(-1, 1000)), rows, scales=BIEX) == [2]
    assert inside(polygon(box(-1e5, 1000)), rows, scales=BIEX) == [0, 1, 2]


def test_edges_are_straight_on_the_display():
    x, y = Biex(262144, -1000, 4.42).invert([0.5, 0.6]).tolist()
    corners = [(-500, -500), (100_000, 100_000), (100_000, -500)]
    assert inside(polygon(corners), [(x, y), (y, x)], scales=BIEX) == [1]
    # In plain values this edge is at y = 37,000 where x = 3,000; on the display, under 3,000.
    corners = [(-500, 100_000), (5_000, -500), (-500, -500)]
    assert inside(polygon(corners), [(3000, 20_000), (3000, 0)], scales=BIEX) == [1]


@pytest.mark.parametrize(("version", "expected"), [("10.8.1", []), ("10.2", [0])])
def test_a_vertex_without_a_logarithm_is_placed_by_version(version, expected):
    gate = polygon([(-5, 1), (100, 1), (100, 10_000)])
    assert inside(gate, [(2, 1000)], scales=LOG, version=version) == expected


def test_rectangles_are_half_open_and_take_in_what_is_off_the_scale():
    rows = [(-9, 0), (2, 0), (5, 0), (999, 0)]
    assert inside(rectangle(("A", 2, 5)), rows) == [1]
    assert inside(rectangle(("A", 0, 5)), rows) == [0, 1]
    assert inside(rectangle(("A", 5, 256)), rows) == [2, 3]
    assert inside(rectangle(("A", 2, 5), eventsInside=0), rows) == [0, 2, 3]


def test_booleans():
    first, second = rectangle(("A", 1, 3)), rectangle(("A", 2, 4))
    child = population("low", rectangle(("A", None, 5)))
    xml = workspace(
        boolean("Or", "or", ["a/b", "c"]),
        population("a/b", first),
        population("c", second),
        population("three", rectangle(("A", 1, 4))),
        boolean("And", "and", ["a/b", "c"]),
        boolean("Not", "not", ["three"], child),
        boolean("And", "loop", ["loop", "c"]),
        boolean("And", "lost", ["gone", "c"]),
    )
    found = members(xml, TEN)
    assert (found["or"], found["and"], len(found["not"])) == ([1, 2, 3], [2], 7)
    assert (found["not/low"], found["loop"], found["lost"]) == ([0, 4], None, None)


@pytest.mark.parametrize("kind", ["RectangleGate", "CurlyQuad"])
def test_quadrants_share_out_their_parent(kind):
    sides = [(None, 90), (90, None)]
    gates = [rectangle(("A", *x), ("B", *y), kind=kind) for x in sides for y in sides]
    xml = workspace(*(population("Q", gate) for gate in gates), population("P", polygon(box(0, 9))))
    *quadrants, beside = members(xml, CLOUD).values()
    assert sorted(row for rows in quadrants for row in rows) == list(range(len(CLOUD)))
    assert beside
    first = calls(xml, CLOUD)["Q"]
    assert first.note.startswith("Approximate") == (kind == "CurlyQuad")
    assert not calls(workspace(population("Q", gates[0], count=first.count)), CLOUD)["Q"].note


def test_a_curly_quadrant_without_scales_is_straight_and_approximate():
    xml = workspace(
        population("Q", rectangle(("A", 6, None), ("B", 0, None), kind="CurlyQuad")), scales=""
    )
    found = calls(xml, TEN)["Q"]
    assert found.count == 4 and found.note.startswith("Approximate")


def test_an_ellipse_is_in_display_units():
    gate = ellipse([(98, 128), (158, 128)], [(78, 128), (178, 128), (128, 88), (128, 168)])
    rows = [(100_000, 100_000), (119_000, 100_000), (100_000, 119_000), (128, 128)]
    assert inside(gate, rows, scales=scale("linear", minRange=50_000, maxRange=150_000)) == [0, 1]


def test_a_magnetic_gate_is_where_it_came_to_rest():
    assert inside(polygon(box(0, 2), adjustX=5, adjustY=0), TEN) == [5, 6, 7]
    assert inside(rectangle(("A", 1, 3), adjustX=5), TEN) == [6, 7]


def test_gain_is_ignored_unless_the_stored_count_needs_it():
    events = Events.of(np.array([[1000.0], [2000], [2100]]), [Channel("A", gain=2)])
    given = {"scales": "", "keywords": {"$P1N": "A", "$P1G": "2"}}
    assert inside(rectangle(("A", 900, 1100)), events, **given) == [0]
    assert inside(rectangle(("A", 900, 1100)), events, count=2, **given) == [1, 2]
    assert inside(rectangle(("A", 900, 1100)), events, count=77, **given) == [0]


@pytest.mark.parametrize(("gain", "expected"), [(0.1, [0]), (1, [1])])
def test_time_goes_by_its_axis_gain_or_else_the_time_step(gain, expected):
    scales = scale("linear", ["Time"], minRange=0, maxRange=70, gain=gain)
    given = {"scales": scales, "keywords": {"$TIMESTEP": "0.01"}}
    assert inside(rectangle(("Time", 10, 20)), [[150], [1500], [15]], ["Time"], **given) == expected


def test_the_workspace_matrix_outranks_the_files():
    header = Header(2, (Channel("A"), Channel("B")), {}, Spillover(("A", "B"), ((1, 0.9), (0, 1))))
    events = Events(header, np.array([[100.0, 60], [100, 100]]))
    spillover = matrix("AB", "AB", [(1, 0.5), (0, 1)], "&lt;", "&gt;")
    assert inside(rectangle(("&lt;B&gt;", 9, 11)), events, spillover=spillover) == [0]
    assert inside(rectangle(("B", 99, 101)), events, spillover=spillover) == [1]
    assert inside(rectangle(("Comp-B", 9, 11)), events) == [1]


def test_two_dyes_are_recovered_from_three_detectors():
    rows = np.array([(1, 0.5, 0.1), (0.2, 0.6, 1)])
    gate = rectangle(("Comp-FITC", 29.99, 30.01), ("Comp-PE", 69.99, 70.01))
    mixed = np.array([(30, 70), (70, 30)]) @ rows
    assert inside(gate, mixed, "XYZ", spillover=matrix(["FITC", "PE"], "XYZ", rows)) == [0]


def test_channels_are_found_under_flowjos_spelling():
    gate = rectangle(("B530_30-A", 2, 4), ("Cell_length", 0, 1))
    call = calls(workspace(population("P", gate)), TEN, ["B530/30-A", "Cell_length"])["P"]
    assert (call.count, call.channels) == (2, ("B530/30-A", "Cell_length"))


@pytest.mark.parametrize(
    ("gate", "reason"),
    [
        (rectangle(("tSNE1", 0, 1)), 'no channel "tSNE1"'),
        (rectangle(("A", "abc", 1)), "not a usable number"),
        (rectangle(("Comp-A", 0, 1)), "cannot be inverted"),
        (rectangle(("A",), ("B",), kind="StarGate"), "StarGate"),
        ("", "no gate"),
    ],
    ids=range(5),
)
def test_trouble_stays_in_its_branch(gate, reason):
    good = rectangle(("A", 2, 4))
    broken = population("bad", gate, population("child", good), count=7)
    singular = matrix("AB", "AB", [(1, 1), (1, 1)])
    found = calls(workspace(broken, population("good", good), spillover=singular), TEN)
    assert [call.count for call in found.values()] == [None, None, 2]
    assert reason in found["bad"].note
    assert found["bad"].stored_count == 7


def test_a_stale_count_is_kept_beside_the_recomputed_one():
    call = calls(workspace(population("P", polygon(box(0, 2)), count=900)), TEN)["P"]
    assert (call.count, call.parent_count, call.stored_count) == (3, 10, 900)


def test_templates_and_version_7_are_refused_by_name():
    with pytest.raises(NotAGateFile, match=r"a\.wspt is a FlowJo template"):
        read_gate_file(b'<Workspace version="20.0"><SampleList/></Workspace>', "a.wspt")
    with pytest.raises(NotAGateFile, match=r"FlowJo 7\.6\.5 workspace"):
        read_gate_file(workspace(version="7.6.5").encode())


@pytest.mark.parametrize("width", [-1, -1.58, -2.51])
def test_narrow_biex_widths_share_the_table_of_3_16(width):
    low, high = Biex(262144, -(10**0.5), 4.42).invert([25.5 / 256, 40.5 / 256]).tolist()
    rows = [(x, 50) for x in np.linspace(-20, 60, 2000)]
    gate = polygon(box(low, high, 1, 1000))
    narrow, least = (
        inside(gate, rows, scales=scale("biex", maxRange=262144, width=w, pos=4.42, neg=0))
        for w in (width, -(10**0.5))
    )
    assert narrow == least != []


def polygon_quadrants(ends, counts=(-1,) * 4):
    lower, right, upper, left = ends
    rings = [(left, (0, 0), lower), (right, (256, 0), lower)]
    rings += [(left, (0, 256), upper), (right, (256, 256), upper)]
    return workspace(
        *(
            population(f"Q{n}", polygon([*ring, (100, 90)], quadId=n), count=counts[n])
            for n, ring in enumerate(rings)
        )
    )


STRAIGHT = [(100, 0), (256, 90), (100, 256), (0, 90)]


@pytest.mark.parametrize("ends", [STRAIGHT, [(10, 0), (256, 246), (120, 256), (0, 190)]])
def test_quadrants_saved_as_polygons_have_no_event_in_common(ends):
    rows = np.mgrid[0:260:2, 0:260:2].reshape(2, -1).T
    parts = members(polygon_quadrants(ends), rows).values()
    assert sorted(row for part in parts for row in part) == list(range(len(rows)))


def test_stored_counts_say_which_quadrant_has_the_events_on_an_arm():
    rows = [(100, 20)] * 3 + [(50, 20), (150, 20)]
    for counts, expected in [((-1,) * 4, [1, 4]), ((4, 1, 0, 0), [4, 1])]:
        made = calls(polygon_quadrants(STRAIGHT, counts), rows)
        assert [made["Q0"].count, made["Q1"].count] == expected


def test_weighted_unmixing_is_named_unless_the_stored_count_bears_it_out():
    spectra = matrix(["FITC", "PE"], "XYZ", [(1, 0.5, 0.1), (0.2, 0.6, 1)])
    spectra = spectra.replace(" prefix", ' weightOptAlgorithmType="WLS" prefix')
    gates = [population(str(n), rectangle(("Comp-PE", 1)), count=n) for n in (1, 9, -1)]
    made = calls(workspace(*gates, spillover=spectra), [(9, 9, 9)], "XYZ").values()
    assert [(c.count, "weighted" in c.note) for c in made] == [(1, 0), (1, 1), (None, 1)]


def plate(wells):
    """A workspace of a sample for each number, which sets its matrix, scales and gate."""
    samples = []
    for well in wells:
        spillover = matrix("AB", "AB", [(1, well % 19 / 50), (0, 1)], prefix="C-" if well else "É-")
        graph = f'<Graph>\n<Axis name="{well % 2}"/>\n</Graph><Graph fast="1"/>'
        written = workspace(
            population("P", polygon([(1, 1), (90, well), (9, 99)], x="C-B"), count=well),
            scales=scale("linear", minRange=0, maxRange=256 + well % 3),
            spillover=spillover.replace("t:spilloverMatrix", "transforms:spilloverMatrix"),
        ).replace("<Subpopulations>", graph + "<Subpopulations>")
        written = written.replace("<Workspace ", '<Workspace xmlns:transforms="urn:t" ')
        head, _, rest = written.partition("<SampleList>")
        samples.append(rest.removesuffix("</SampleList></Workspace>"))
    return f"{head}<SampleList>{''.join(samples)}</SampleList></Workspace>".encode()


def test_samples_that_repeat_their_settings_read_as_each_does_alone():
    wells = [3, 3, 0, 0, *range(45), 3, 0]
    together = [entry.strategy for entry in read_gate_file(plate(wells)).entries]
    assert together == [read_gate_file(plate([well])).entries[0].strategy for well in wells]
    assert together[0].nodes[0].gate.axes[0].compensation


@pytest.mark.parametrize("sound", [b"</Graph>", b"</Transformations>", b"<Axis ", b"</Gate>"])
def test_damage_among_repeated_settings_is_reported_with_its_line(sound):
    before, _, after = plate([1] * 4).rpartition(sound)
    line = before.count(b"\n") + 1
    with pytest.raises(InputError, match=f"is damaged.* line {line},"):
        read_gate_file(before + b"<<" + sound + after)
