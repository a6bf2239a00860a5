"""The look that all pages share, and the audit that holds them to it."""

import pytest

from citetrace.io.pages import render

TONES = "".join(
    f'<p class="notice {tone}">A <span class="soft">note</span></p><p><span class="badge {tone}">badge</span></p>'
    for tone in ("", "good", "bad", "unsure")
)
SERIES = "".join(f'<p style="color: var(--series-{number})">A label</p>' for number in range(1, 7))
CONTROLS = """<button>Plain</button><button class="primary">Main</button><label><input type="checkbox">Tick</label>
<p>Some <mark>marked</mark> text with <a href="#">a link</a>.</p><details><summary>More</summary></details>"""


def page_of(body):
    return render("base.html", title="Look").replace("<body>", f"<body><main>{body}</main>")


def test_every_colour_is_readable_and_every_control_can_be_touched(open_page, audit):
    audit(open_page(page_of(TONES + SERIES + CONTROLS)))


def test_only_a_box_that_overflows_says_that_it_scrolls(open_page):
    page = open_page(page_of('<div class="scroll"><p style="width: 600px">Wide</p></div>'))
    for width, display in ((390, "block"), (1280, "none")):
        page.set_viewport_size({"width": width, "height": 600})
        cue = "getComputedStyle(document.querySelector('.scroll'), '::before').display"
        page.wait_for_function(f"() => {cue} === '{display}'")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ('<p style="color: #222">Dark in both themes</p>', "color-contrast"),
        ('<div style="width: 600px">Wide</div>', "390"),
        ('<button style="min-height: 0; padding: 0">Small</button>', "Small"),
    ],
)
def test_the_audit_finds_faults(open_page, audit, body, complaint):
    with pytest.raises(AssertionError, match=complaint):
        audit(open_page(page_of(body)))
