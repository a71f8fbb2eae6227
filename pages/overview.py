from flowqa.tables.findings import findings
from flowqa.ui import findings as findings_list
from flowqa.ui import overview, page, pick

review = page.open_run("Overview", "Who differs from the others, on which population, and why.")
pick.need_raters(review)

found = findings(review)
if len(found):
    findings_list.listed(review, found, overview.who_differs(review, found))
else:
    overview.no_findings(review)
overview.omissions(review)
overview.grid(review)
