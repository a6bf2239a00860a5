"""The release's `default` and `fast` detectors live on as `reread` and `reread-fast`."""

import json

import pytest
from released.public import READER, assert_same_results, read_lines, succeed

from citetrace import Checker

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def loaded():
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(READER, dtype="float32")


def assert_as_released(results, name):
    stored = read_lines(f"shipped/{name}.jsonl")
    for result in stored:
        del result["detector"]["name"], result["detector"]["revision"]  # the hash identifies it
    assert_same_results(results, stored)


def check(checker):
    return [json.loads(result.to_json()) for result in checker.check_many(read_lines("shipped/answers.jsonl"))]


@pytest.mark.parametrize(("name", "released_as"), [("reread", "default"), ("reread-fast", "fast")])
def test_a_renamed_detector_gives_the_same_risks(name, released_as, loaded):
    assert_as_released(check(Checker(name, model=loaded)), released_as)


def test_the_readers_name_alone_chooses_the_released_default():
    assert_as_released(check(Checker(model=READER)), "default")


def test_the_loaded_reader_alone_chooses_the_released_default(loaded):
    assert_as_released(check(Checker(model=loaded)), "default")


def test_the_model_flag_alone_chooses_the_released_default():
    succeed("check", "shipped/answers.jsonl", "--model", READER, "-o", "now.jsonl")
    assert_as_released(read_lines("now.jsonl"), "default")


def test_a_run_begun_with_the_released_default_resumes_with_the_same_command():
    succeed("check", "shipped/answers.jsonl", "-o", "shipped/stopped.jsonl", "--resume")
    assert_as_released(read_lines("shipped/stopped.jsonl"), "default")
