"""The patterns of citation markers, and of the code, maths and blocks in which there are none.

Every repeat is bounded or cannot start again inside itself, which keeps each search linear.
"""

import re

import regex

from citetrace.text.names import AUTHORS, DOCUMENT_SUFFIX, YEAR

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
PLAIN_DIGITS = str.maketrans(SUPERSCRIPTS + "０１２３４５６７８９", "0123456789" * 2)
NAMING_WORD = (
    r"(?:(?:source|passage|document|doc|reference|ref|context|citation|cite|chunk)(?:[ _]?id)?s?|ids?"
    r"|excerpts?|snippets?|webpage|quellen?|fuentes?|来源|出典)"
)
_FLAGS = re.MULTILINE | re.IGNORECASE | re.VERBOSE

INLINE_CODE = re.compile(r"``[^`\n]{1,2000}``|`[^`\n]{0,2000}`")
# As in pandoc, no space lies inside a dollar sign and no digit follows. Between two prices there are plain words.
_INLINE_MATH = r"""
      (?<![\w$\\])(?P<dollars>\$\$?)(?![\s$]|\^\{)(?![\d.,]+[a-z]{0,2}(?:[ ]?\[|[ ][a-z]{2}))
        [^$\n]{1,300}(?<![\s\\])(?P=dollars)(?!\d)
    | \\\((?:[^\\\n]|\\[^()\n]){1,300}\\\)
"""
_THINKING = r"(?:seed:)?think|thinking|thought|reasoning|scratchpad"
_TOOLS = r"(?:tool|function)_(?:call|use|code|response|result|output)s?|search_results"
BLOCK_OPENER = re.compile(
    rf"""
      ^[ \t>]{{0,12}}(?:(?:[-*]|\d{{1,3}}\.)[ ])?(?P<fence>`{{3,9}}|~{{3,9}})[^`\n]{{0,80}}(?:\n|\Z)
    | ^[ \t>]{{0,12}}(?P<math>\$\$|\\\[(?![\d, –-]{{1,80}}\\\])|\\begin\{{(?:equation|align|gather)\*?\}})
    | (?P<inline>{INLINE_CODE.pattern})
    | <(?P<tag>{_THINKING}|{_TOOLS}|pre|details(?=[ ]type="(?:reasoning|tool_calls)"))(?:[ ][^<>\n]{{0,2000}})?>
    | \[think\] | ◁think▷ | <\|channel>thought | <\|channel\|>analysis<\|message\|>
    | (?P<thought_ends></think>)
    """,
    _FLAGS,
)

_NOUN = r"(?:source|passage|document)"
_ID = r"\#?\d{1,9}(?![\w%]|[.,]\d)"
# After a singular, a comma ends the list: "According to Source 2, 3 people died."
_NAMED = (
    rf"{_NOUN}(?:s[ ]{_ID}(?:(?:,[ ]?{_ID}){{0,30}},?[ ](?:and|&)[ ]{_ID}|(?:,[ ]?{_ID}(?=[,.)]))*|)|[ ]{_ID})"
    rf"(?:(?:[–-]|[ ](?:and|&)[ ]|(?:,|,?[ ]and)[ ]{_NOUN}[ ]){_ID}){{0,30}}"
)
_TOLD = r"(?:stated|mentioned|noted|described|shown|seen|explained|indicated|reported|outlined|suggested|found)"
_TELLS = r"(?:states?|says?|mentions?|notes?|explains?|indicates?|reports?|suggests?|shows?|adds?)"
_ACCORDING = rf"(?:as[ ](?:is[ ])?{_TOLD}[ ](?:in|by)|according[ ]to|as[ ]per|based[ ]on)"
TURN = r"turn\d{1,4}[a-z]{1,12}\d{1,4}"
_CITING_TAG = r"(?:cite|citation|ref|source(?:_id)?|co?)"

# Each style has one group that is named in STYLES, which holds its ids.
_WRITTEN = rf"""
      (?P<silent>\[cite_(?:start|end)\]|\[span_\d{{1,9}}\]\((?:start|end)_span\)|[\ue203\ue204\ue206]
        |</{_CITING_TAG}(?::[\d, ]{{1,80}})?>|\\ue20[01346]
        |\ue200(?:navlist|i|image_group)\ue202[^\ue200\ue201]{{0,500}}\ue201)
    | (?P<opaque>:?contentReference\[oaicite:\d{{1,9}}\]\{{index=\d{{1,9}}\}})
    | \[(?P<spread>\d{{1,9}}\][-–]\[\d{{1,9}})\]
    | \[Data:[ ]?(?P<data>[a-z]{{1,30}}[ ]?\([^\[\]\n]{{1,500}})\]
    | (?P<doubled>\[\\?)?\[(?P<brackets>[^\[\]\n]{{0,499}}[^\[\]\n\\])(?(doubled)\\?\])\]
        (?P<link>\((?P<address>(?:[^\s()]|\([^\s()]{{0,80}}\)){{1,2000}})(?:[ ]"[^"\n]{{0,200}}")?\))?
    | <a[ ]href="(?P<href>[^"\s<>]{{1,2000}})"[^<>\n]{{0,200}}>\[?(?P<anchor>[^<>\[\]\n]{{1,500}})\]?</a>
    | \\\[(?P<escaped>[\d, –-]{{1,80}})\\\]
    | [【［〔⟦](?P<wide>[^【】［］〔〕⟦⟧\n]{{1,200}})[】］〕⟧]
    | [(（][ ]?(?:see[ ](?:also[ ])?|from[ ]|(?:ref|source):[ ](?=[a-z]+[ ]\d))?
        (?P<parentheses>{NAMING_WORD}[ .:\#]*\d[^()（）\n]{{0,80}})[)）]
    | <(?P<element>{_CITING_TAG})>\[?(?P<tag>[^<>\[\]\n]{{1,200}})\]?</(?P=element)>
    | <{_CITING_TAG}[ ](?:[^<>\n]{{0,200}}?[ ])??(?:(?P<sentences>index)|ids?|source|doc|data|n)=\\?["']?
        (?P<attribute>[^"'\\<>\n]{{1,500}}?)(?:\\?["'][^<>\n]{{0,200}}?)?(?P<alone>[ ]?/|></{_CITING_TAG})?>
    | <co:[ ]?(?P<span>[\d, ]{{1,80}})>
    | <grok:render[^<>\n]{{0,200}}>\s{{0,9}}<argument[ ]name="citation_id">(?P<grok>\w{{1,80}})
        </argument>\s{{0,9}}</grok:render>
    | (?:<sup>|\$\^\{{|\^(?=[\d,]{{1,80}}\^))\[?(?P<raised>[\d, –-]{{1,80}})\]?(?:</sup>|\}}\$|\^)
    | <(?P<autolink>https?://[^\s<>]{{1,2000}})>
    | <\|start_of_cite\|>\s{{0,9}}\{{\s{{0,9}}"document_id"\s{{0,9}}:\s{{0,9}}"?(?P<granite>[^"{{}}\n]{{1,200}})"?
        \s{{0,9}}\}}\s{{0,9}}<\|end_of_cite\|>
    | \ue200(?:(?:file)?cite)?\ue202(?P<private>[^\ue200\ue201\n]{{1,500}})\ue201
    | (?:\ue200?(?:file)?cite\ue202?|\ue202|\\ue202)(?P<turns>{TURN}(?:(?:\ue202|\\ue202)?{TURN}){{0,30}})
    | \\cite[pt]?\{{(?P<latex>[^{{}}\n]{{1,500}})\}}
    | \#\#(?P<hashes>\d{{1,9}})\$\$
    | (?P<superscript>[{SUPERSCRIPTS}]{{1,3}}(?:[,˒][{SUPERSCRIPTS}]{{1,3}}){{0,30}})
"""
_IN_PROSE = rf"""
      (?:,[ ]|\(|\b){_ACCORDING}[ ](?:the[ ])?(?P<attributed>{_NAMED})(?:,|\))?
    | \b(?P<subject>{_NAMED})[ ](?:also[ ])?{_TELLS}[ ]that\b
    | (?:,[ ]|\b){_ACCORDING}[ ](?P<by_file>[\w./-]{{1,200}}{DOCUMENT_SUFFIX})\b,?
    | (?:[—–][ ]|^|(?<=[.!?][ ]))[*_]{{0,2}}Source[*_]{{0,2}}:[*_]{{0,2}}[ ](?P<labelled>[^\[\]\n]{{3,300}})$
"""
_ROUND = r"[(（](?P<round>`?[^()（）\[\]`\n]{2,300}`?)[)）]"
STYLES = (
    *("silent", "opaque", "spread", "data", "brackets", "anchor", "escaped", "wide", "parentheses", "tag", "attribute"),
    *("span", "grok", "raised", "granite", "private", "turns", "latex", "hashes", "superscript", "round"),
    *("autolink", "attributed", "subject", "by_file", "labelled"),
)
# Code and maths come first, so that brackets inside them are consumed and never seen as markers.
_SKIPPED = f"{INLINE_CODE.pattern}|{_INLINE_MATH}"
# The lookahead lets the search skip quickly over text that cannot open a marker.
_OPENS = rf"(?=[\[`(（【［〔⟦<$^\\\ue200-\ue206{SUPERSCRIPTS}]|\#\#|:?contentR|(?:file)?cite[t\ue202])"
MARKER = re.compile(f"{_OPENS}(?:{_SKIPPED}|{_WRITTEN}|{_ROUND})", _FLAGS)
MARKER_OR_PROSE = re.compile(f"{_SKIPPED}|{_WRITTEN}|{_IN_PROSE}|{_ROUND}", _FLAGS)
NAMES_A_SOURCE = re.compile(r"(?:ource|assage|ocument)s? #?\d")
MAY_CITE_IN_PROSE = re.compile(rf"{NAMES_A_SOURCE.pattern}|{DOCUMENT_SUFFIX}\b|ource[*_]{{0,2}}:[*_]{{0,2}} [^\d\[]")
ANY_MARKER = f"(?ix:{_WRITTEN}|{_IN_PROSE}|{_ROUND})"

# "Smith et al. (2020) found that" is sought backwards and forwards from its year.
BEFORE_A_YEAR = regex.compile(rf"(?r)(?P<lead>(?:, )?\b(?i:{_ACCORDING}) )?\b(?P<authors>{AUTHORS}) ")
AFTER_A_YEAR = re.compile(rf" (?:also )?(?:{_TELLS}|{_TOLD}|finds?|showed|argue[sd]?|conclude[sd]?) that\b")
YEAR_AND_PAGE = re.compile(rf"(?P<year>{YEAR.pattern}[a-z]?)(?:[,:] ?(?:pp?\. ?)?\d[\d –-]*)?")

REFERENCES_LABEL = re.compile(
    r"(?:[#*_ \t]|[^\x00-\x7f\w]){0,20}(?:\d{1,2}\.?[ ])?(?:(?:key|main|cited|further|data|list of) )?"
    r"(?:(?:sources?|references?|citations?)(?: used| cited| consulted| list| (?:and|&) (?:references|links|notes))?"
    r"|bibliography|works cited|footnotes|endnotes"
    r"|quellen?|literatur(?:verzeichnis)?|fuentes?|referencias|références|参考文献|参考资料|来源|出典)[*_:： \t]{0,20}",
    re.IGNORECASE,
)
