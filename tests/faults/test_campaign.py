"""A short campaign, and the proof that its checker can fail."""

import json

import pytest

from benchmarks.faults.__main__ import main
from benchmarks.faults.campaign import Campaign
from benchmarks.faults.checker import HARMS

pytestmark = pytest.mark.timeout(1200)


def test_one_fault_of_each_kind_does_no_harm(tmp_path, capsys):
    counts = ["--service-faults=1", "--broker-faults=1", "--answers=50"]
    status = main([*counts, "--tamper=aimed", f"--logs={tmp_path}"])
    figures = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert [figures[harm] for harm in HARMS] == [0, 0, 0]
    assert figures["faults"] == 6
    assert figures["answers"] >= figures["requests"] == figures["allowed_requests"] >= 50
    assert status == 0


@pytest.mark.parametrize(
    ("tamper", "fault"), [("unfenced", "freeze_trainer"), ("publish-first", "kill_trainer")]
)
def test_without_a_safeguard_the_checker_reports_harm(broker, name, tmp_path, tamper, fault):
    with Campaign(broker, name, tmp_path, replicas=2, tamper=tamper) as campaign:
        campaign.inject(fault)
        figures = campaign.finish()
    assert figures["lost_answers"] > 0
