from flowqa.review.disguise import Scrubber


def test_initials_are_hidden_but_not_in_a_markers_name():
    scrub = Scrubber(["CD", "JS"], ["CD", "JS"])
    assert scrub("CD8+/IL-2 by CD, JS2") == "CD8+/IL-2 by …, …2"
