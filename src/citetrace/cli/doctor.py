"""`citetrace doctor`."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format
from citetrace.io.terminal import plain, status, table


def doctor(
    model: options.Model = defaults.MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    named_format: options.ReportFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Test a model against eager attention, and say what it cannot do."""
    streams.guard_output(output, [], overwrite=overwrite)
    chosen = report_format(named_format, output)

    from citetrace.check.detector import load_detector
    from citetrace.model.doctor import Diagnosis, examine
    from citetrace.model.loading import load

    transformer = load(model, device=device, precision=precision, tested=False)
    findings = examine(transformer)
    fitted = load_detector("reread").model
    if fitted and fitted.fingerprint == transformer.fingerprint:
        findings.append(Diagnosis("detector", "ok", "the reread detector was fitted to this model"))
    else:
        findings.append(
            Diagnosis("detector", "limited", "none is shipped for this model; make one with `citetrace fit`")
        )
    versions = {"python": platform.python_version()}
    versions |= {package: version(package) for package in ("citetrace", "torch", "transformers")}

    with streams.open_output(output) as stream:
        if chosen == "json":
            about = {"format_version": 1, "model": model, "device": str(transformer.device), "versions": versions}
            print(json.dumps(about | {"findings": [asdict(finding) for finding in findings]}), file=stream)
        else:
            console = streams.console_for(stream)
            console.print(plain(f"{model} on {transformer.device} in {precision}", "bold"))
            console.print(plain(", ".join(f"{name} {number}" for name, number in versions.items()) + "\n", "dim"))
            console.print(table((status(f.status), f.check, f.detail) for f in findings))
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(streams.BAD_INPUT)
