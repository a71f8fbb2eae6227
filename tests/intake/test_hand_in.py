"""A gater's own import: it is theirs whatever it is called, and it changes nothing else."""

import gzip
import zipfile

import pandas as pd
import pytest

import flowqa
from flowqa.core import limits
from flowqa.core.errors import InputError
from flowqa.intake import hand_in as module
from flowqa.intake.hand_in import hand_in
from flowqa.output import hand_out
from flowqa.output.receipt import receipt
from flowqa.review import attempts
from tests.intake.builders import (
    HIGH,
    cells,
    counts,
    entry,
    fcs,
    gate,
    imported,
    labels,
    put,
    review,
    table,
    workspace,
)

TUBES = {"a.fcs": cells(1), "b.fcs": cells(2, 700)}
ME = "Gater One"


def work(path, gates=HIGH, tubes=TUBES):
    return workspace(path, *(entry(name, data, gates) for name, data in tubes.items()))


def cut_at(low):
    return (gate("High", ("A", low, 256), gate("Both", ("B", 100, 256))),)


@pytest.fixture
def send(store, tmp_path):
    """A round with the reference Senior, and a function that hands files in."""
    for name, data in TUBES.items():
        fcs(tmp_path / "in" / name, data)
    work(tmp_path / "in" / "Senior.wsp")
    imported(store, tmp_path / "in")
    flowqa.configure("run", reference="Senior")
    flowqa.set_up("run", trainees=[ME], attempts_allowed=2)
    opened = review(store)

    def send(*paths, name=ME):
        return hand_in(store, opened.revision.run, opened.person(name).id, paths, name)

    return send


def told(store, name=ME):
    opened = review(store)
    checked = receipt(opened, opened.person(name).id)
    return " ".join([checked.headline, *checked.problems])


def test_the_work_is_the_senders_even_under_a_colleagues_name(store, send, tmp_path):
    before = counts(store)
    assert send(work(tmp_path / "Senior.wsp", cut_at(150))).is_new
    after = counts(store)
    assert before.items() < after.items()
    assert after[ME, "a.fcs", "High"] == (TUBES["a.fcs"][:, 3] >= 150).sum()
    assert "complete and readable: 2 populations on 2 samples" in told(store)
    assert not send(tmp_path / "Senior.wsp").is_new


def test_the_first_work_in_is_not_called_complete_for_matching_itself(store, tmp_path):
    for name, data in TUBES.items():
        fcs(tmp_path / "in" / name, data)
    imported(store, tmp_path / "in")
    flowqa.set_up("run", voters=["A", "B", "C"])
    opened, said = review(store), []
    for name, low in (("A", 120), ("B", 125), ("C", 130)):
        sent = work(tmp_path / "mine.wsp", cut_at(low))
        hand_in(store, opened.revision.run, opened.person(name).id, [sent], name)
        said.append(told(store, "A"))
    assert all("no standard yet" in text and "complete" not in text for text in said[:2])
    assert "complete and readable" in said[2]


def test_a_whole_folder_sent_back_adds_only_the_work(store, send, tmp_path):
    before = review(store)
    put(tmp_path / "mine" / "files.zip", b"".join(hand_out.zipped(store, before)))
    work(tmp_path / "mine" / "analysis.wsp", cut_at(140), TUBES | {"beads.fcs": cells(9, 50)})
    fcs(tmp_path / "mine" / "beads.fcs", cells(9, 50))
    table(tmp_path / "mine" / "samples.csv", sample=["a.fcs"], subject=["x"], control=["true"])
    notes = " ".join(send(tmp_path / "mine").notes)
    after = review(store)
    assert "left out: beads.fcs and samples.csv" in notes and "a.fcs" not in notes
    assert after.samples == before.samples and after.settings == before.settings
    new = set(after.contents.uploads) - set(before.contents.uploads)
    assert [upload.name for upload in new] == ["mine/analysis.wsp"]


def bomb(folder):
    with zipfile.ZipFile(folder / "many.zip", "w") as archive:
        for number in range(limits.HAND_IN_FILES + 1):
            archive.writestr(f"{number}.csv", "")


REFUSED = {
    "not made on this round's files": lambda f: work(f / "w.wsp", tubes={"z.fcs": cells(7)}),
    "fewer events": lambda f: work(f / "w.wsp", tubes={"a.fcs": cells(7, 90)}),
    "w.wsp": lambda f: put(f / "w.wsp", work(f / "w.wsp").read_bytes()[:900]),
    "holds no gates": lambda f: work(f / "w.wsp", gates=()),
    "hold no gates": lambda f: fcs(f / "new.fcs", cells(8)),
    "two sets of work": lambda f: (work(f / "v1.wsp"), work(f / "v2.wsp", cut_at(9))),
    "600": lambda f: labels(f / "a.csv", High=cells(1, 333)[:, 3] > 128),
    "only numbers": lambda f: table(f / "a.csv", cluster=[n % 7 + 1 for n in range(600)]),
    "limit of 1,000": bomb,
}


def test_a_wrong_file_saves_nothing_and_names_nobody(store, send, tmp_path):
    before, files = store.runs.get("run"), set(store.files.folder.iterdir())
    for number, (said, write) in enumerate(REFUSED.items()):
        (folder := tmp_path / f"sent {number}").mkdir()
        write(folder)
        with pytest.raises(InputError, match=said) as refusal:
            send(folder)
        assert "Senior" not in str(refusal.value) and "--" not in str(refusal.value)
    assert store.runs.get("run") == before and set(store.files.folder.iterdir()) == files


def zipped(path, member, size):
    with zipfile.ZipFile(put(path, ""), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, bytes(size))
    return path


def test_the_limit_on_unpacking_covers_all_kinds_of_file_together(send, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "HAND_IN_UNPACKED_BYTES", 50_000)
    packed = gzip.compress(b"High\n" + b"1\n" * 15_000)
    book = zipped(tmp_path / "a.xlsx", "xl/workbook.xml", 60_000)
    pd.DataFrame({"High": ["x" * 600] * 100}).to_parquet(tmp_path / "a.parquet")
    for paths in (
        [put(tmp_path / f"{name}.csv.gz", packed) for name in "ab"],
        [tmp_path / "a.csv.gz", zipped(tmp_path / "b.zip", "b.csv", 30_000)],
        [book],
        [put(tmp_path / "hidden.csv", gzip.compress(book.read_bytes()))],
        [zipped(tmp_path / "a.flowjo", "analyses/a/analysis.json", 60_000)],
        [tmp_path / "a.parquet"],
    ):
        with pytest.raises(InputError, match="limit of 50,000"):
            send(*paths)
    calls = labels(tmp_path / "sent" / "a.csv", High=TUBES["a.fcs"][:, 3] > 9).read_bytes()
    assert send(put(tmp_path / "a.csv.gz", gzip.compress(calls))).is_new


def test_a_rater_column_or_a_mapping_file_changes_only_the_senders_work(store, send, tmp_path):
    before, calls = review(store), counts(store)
    rows = {"sample": list(TUBES), "population": ["High"] * 2, "count": [5, 6]}
    table(tmp_path / "mine" / "counts.csv", rater=["Senior", "Ghost"], **rows)
    put(tmp_path / "mine" / "mapping.csv", f"what,whose,from,to\nrater,,{ME},Senior\n")
    send(tmp_path / "mine")
    after = review(store)
    added = {(ME, "a.fcs", "High"): 5, (ME, "b.fcs", "High"): 6}
    assert counts(store) == calls | added and after.populations == before.populations
    assert after.samples == before.samples and after.settings == before.settings


def test_someone_who_is_taken_off_the_list_meanwhile_gains_no_vote(
    store, send, tmp_path, monkeypatch
):
    commit = module.commit

    def after_the_lead(*arguments):
        flowqa.set_up("run", remove=ME)
        monkeypatch.setattr(module, "commit", commit)
        return commit(*arguments)

    monkeypatch.setattr(module, "commit", after_the_lead)
    with pytest.raises(InputError, match="changed the list"):
        send(work(tmp_path / "w.wsp", cut_at(105)))
    assert [rater.name for rater in review(store).raters] == ["Senior"]


def test_the_receipt_says_what_is_missing_and_gives_no_value(store, send, tmp_path):
    send(work(tmp_path / "w.wsp", [gate("High", ("A", 120, 256))], {"a.fcs": TUBES["a.fcs"]}))
    assert told(store) == (
        "Your work is saved, with 1 population on 1 sample, but it is not complete. "
        "There are no gates on b.fcs. Not found on a.fcs: Both."
    )
    stale = work(tmp_path / "w.wsp").read_text().replace('max="256"', 'max="200"')
    send(put(tmp_path / "w.wsp", stale))
    assert "could not be counted" in told(store) and "your program saved" in told(store)


def test_attempts_run_out_only_after_feedback(store, send, tmp_path):
    for low in (10, 20, 30):
        send(work(tmp_path / "w.wsp", cut_at(low)))
    flowqa.release("run")
    send(work(tmp_path / "w.wsp", cut_at(40)))
    with pytest.raises(InputError, match="used all your attempts"):
        send(work(tmp_path / "w.wsp", cut_at(50)))
    opened = review(store)
    assert len(attempts.of(opened, opened.person(ME).id)) == 4


def test_the_references_link_cannot_move_released_results(store, send, tmp_path):
    send(work(tmp_path / "w.wsp", cut_at(10)), name="Senior")
    flowqa.release("run")
    with pytest.raises(InputError, match="only your lead"):
        send(work(tmp_path / "w.wsp", cut_at(20)), name="Senior")


def test_a_hand_in_follows_a_change_that_the_lead_makes_meanwhile(
    store, send, tmp_path, monkeypatch
):
    sops, commit = iter(["2", "3"]), module.commit

    def after_the_lead(*arguments):
        if sop := next(sops, None):
            flowqa.set_up("run", sop=sop)
        return commit(*arguments)

    monkeypatch.setattr(module, "commit", after_the_lead)
    send(work(tmp_path / "analysis.wsp", cut_at(105)))
    assert counts(store)[ME, "b.fcs", "High"] == (TUBES["b.fcs"][:, 3] >= 105).sum()
    assert review(store).contents.setup.sop == "3"
