"""The files in deploy/, and the programs that read them."""

import subprocess

import yaml

from tests.programs import ROOT, conda, debian

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "streamal"
ALERTS = CHART / "files" / "alerts.yml"
DASHBOARD = CHART / "files" / "dashboard.json"


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def promtool(*arguments, **options):
    return output_of(debian("promtool", "prometheus"), *arguments, **options)


def helm():
    return conda("helm", "kubernetes-helm")


def alert_rules():
    return yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
