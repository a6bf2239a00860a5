"""The manual's examples run, with tiny models standing in under the real ones' names, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import reviewer
import typer

from citetrace import defaults
from citetrace.cli import app, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a server, a cluster, people, a trained model or the study's data, so only their options are checked.
NOT_RUN = re.compile(
    r"^citetrace steer|serve|--engine ray|--url|--escalate|facts\.jsonl|asked\.jsonl|--sheet|--compare"
)
PROVIDED = ("labelled.jsonl", "reports.jsonl", "mine.json")
STAND_INS = {
    '"..." --expected "..."': '"The founder of the firm is" --expected " Musk" --raw',
    "other.json": "trace.json",
    "--layer 23": "--layer 1",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory, detector_file, verifier_file):
    folder = tmp_path_factory.mktemp("shipped")
    for name, file in {"default": verifier_file, "reread": detector_file, "fast": verifier_file}.items():
        shutil.copy(file, folder / f"{name}.json")
    shutil.copy(verifier_file.with_suffix(".safetensors"), folder)
    return folder


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, model_folder, nli_folder, labelled_file, detector_file, verifier_file, shipped):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("citetrace.check.detector._SHIPPED", shipped)
    monkeypatch.setattr("citetrace.server.review.serve_review", reviewer.decide_by_words)
    for name in ("VERIFIER", "RETRIEVER"):
        monkeypatch.setattr(defaults, name, (str(verifier_file.with_name("model")), None))
    models = dict.fromkeys([defaults.MODEL, defaults.JUDGE_MODELS["chat"], "my-model"], model_folder)
    for name, folder in (
        models | dict.fromkeys([defaults.NLI_BASELINE, defaults.JUDGE_MODELS["nli"]], nli_folder)
    ).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(folder)
    for name in ("answers.jsonl", "labelled.jsonl", "reports.jsonl"):
        shutil.copy(labelled_file, name)
    logged = [json.loads(line) for line in labelled_file.read_text().splitlines()]
    for name in ("main.jsonl", "branch.jsonl", "corrected.jsonl"):
        Path(name).write_text("\n".join(json.dumps(one | {"id": n, "topic": n % 2}) for n, one in enumerate(logged)))
    shutil.copy(detector_file, "mine.json")
    Path("questions.jsonl").write_text(json.dumps({"question": "What?", "sources": ["The house.", "The river."]}))
    errors = [{"prompt": f"The {word} is", "expected": " Musk"} for word in ("founder", "firm")]
    Path("errors.jsonl").write_text("\n".join(map(json.dumps, errors)))
    Path("export.csv").write_text("reply,chunks\nThe house [1].,The house.")
    Path("answer.md").write_text("The house [1].")
    Path("notes").mkdir()
    Path("notes/house.md").write_text("The house.")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_examples_run_and_give_their_output(page, capsys):
    """The tests on real models compare what the Python examples print with their comments."""
    for code in blocks(page, "python"):
        exec(code, {})
        assert len(capsys.readouterr().out.strip().splitlines()) >= code.count("print(") > 0
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if not line.startswith("citetrace "):
            continue
        for placeholder, value in STAND_INS.items():
            line = line.replace(placeholder, value)
        _, command, *arguments = shlex.split(line, comments=True)
        typer.main.get_command(app).commands[command].make_context(command, list(arguments))
        if not NOT_RUN.search(line):
            # The workspace starts with these, for the pages that only read them.
            replace = ["--overwrite"] * ("-o" in arguments and arguments[arguments.index("-o") + 1] in PROVIDED)
            # Cross-validating every classifier takes long, and has tests of its own.
            quick = ["--classifier", "ridge"] * (command == "evaluate" and "--detector" not in arguments)
            quick += ["--max-tokens", "16"] * (command == "answer")
            with pytest.raises(SystemExit) as stop:
                main([command, *arguments, *replace, *quick])
            out, err = capsys.readouterr()
            assert stop.value.code == 0, f"{line}\n{err}"
            written = Path(arguments[arguments.index("-o") + 1]).read_bytes() if "-o" in arguments else out
            assert len(written) > 40, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for script in re.findall(r"benchmarks/\w+\.py", page.read_text(encoding="utf-8")):
        assert (ROOT / script).exists(), script
    for path in re.findall(r"`((?:check|trace|io|text|model|cli|server|batch)/[\w/.]*)`", page.read_text("utf-8")):
        assert (ROOT / "src/citetrace" / path).exists(), path
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for package in re.findall(r"pip install '([^']*)'", page.read_text(encoding="utf-8")):
        assert package in [f".[{extra}]" for extra in extras]
    prose = re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], name


def test_the_python_reference_is_that_of_the_docstrings():
    written = runpy.run_path(str(ROOT / "docs/reference.py"))["reference"]()
    assert (ROOT / "docs/python.md").read_text(encoding="utf-8") == written, "run `make reference`"
