"""What can be checked of deploy/ with no container engine or cluster, and quickly.

The scripts try_checkout and try_image run the unit and the Dockerfile for real.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import quote

import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from redis.exceptions import AuthenticationError

from bot.cli import _parser
from bot.settings import WEBHOOK_PATH, Settings
from scripts.try_checkout import read_unit
from scripts.try_image import read_stages
from tests.support.server import bare_redis
from worker.broker import TIME_LIMIT_SECONDS
from worker.store import layout
from worker.store.queue import connect
from worker.store.upkeep import risks

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_bytes())["services"]
RESOURCES = {
    (found["kind"], found["metadata"]["name"]): found
    for name in yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_bytes())["resources"]
    for found in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_bytes())
}


def pod(name, kind="Deployment"):
    return RESOURCES[kind, name]["spec"]["template"]["spec"]


@pytest.mark.parametrize("name", [n for n, r in RESOURCES.items() if "keda" not in r["apiVersion"]])
def test_each_manifest_fits_the_kubernetes_schema(name):
    kubernetes_validate.validate(RESOURCES[name], kubernetes_validate.latest_version(), strict=True)


def test_the_files_name_only_settings_that_exist_and_the_manual_has_them_all():
    def named(*paths):
        return set(re.findall(r"POETBOT_[A-Z_]+", " ".join(p.read_text("utf-8") for p in paths)))

    known = {field.alias for field in Settings.model_fields.values() if field.alias}
    assert named(*(path for path in DEPLOY.rglob("[!.]*") if path.is_file())) <= known
    assert named(ROOT / "docs" / "service.md") == known


def test_every_container_runs_a_real_command_and_has_time_to_finish():
    commands = [service["command"] for service in COMPOSE.values() if "build" in service]
    commands += [pod(name)["containers"][0]["args"] for name in ("front", "worker")]
    assert all(_parser().parse_args(command).run for command in commands)
    assert pod("worker")["terminationGracePeriodSeconds"] > TIME_LIMIT_SECONDS
    assert int(COMPOSE["worker"]["stop_grace_period"].rstrip("s")) > TIME_LIMIT_SECONDS


def test_the_ingress_and_the_scaler_point_at_what_the_code_uses():
    [rule] = RESOURCES["Ingress", "front"]["spec"]["rules"]
    [trigger] = RESOURCES["ScaledObject", "worker"]["spec"]["triggers"]
    assert rule["http"]["paths"][0]["path"] == WEBHOOK_PATH
    assert trigger["metadata"]["listName"] == layout.OPEN


def test_no_two_compose_services_build_one_tag():
    tags = [service.get("image", name) for name, service in COMPOSE.items() if "build" in service]
    assert len(set(tags)) == len(tags) == 3


def test_a_kubernetes_worker_gets_the_settings_and_none_of_the_tokens(monkeypatch, tmp_path):
    secret = {"POETBOT_EFFORT": "best", "POETBOT_WEBHOOK_URL": "https://poems.example"}
    secret |= {"TELEGRAM_BOT_TOKEN": "1:a", "POETBOT_ADMIN_TOKEN": "b"}
    [worker] = pod("worker")["containers"]
    assert worker["envFrom"] == pod("front")["containers"][0]["envFrom"]
    monkeypatch.chdir(tmp_path)
    for name, value in (secret | {own["name"]: own["value"] for own in worker["env"]}).items():
        monkeypatch.setenv(name, value)
    settings = Settings.read()
    assert (settings.effort, settings.bot_token, settings.admin_token) == ("best", "", None)


def test_the_local_large_model_is_off_by_default_and_has_no_published_port():
    assert (COMPOSE["llm"]["profiles"], "ports" in COMPOSE["llm"]) == (["llm"], False)


def test_the_ingress_has_a_class():
    assert RESOURCES["Ingress", "front"]["spec"]["ingressClassName"]


def test_the_unit_starts_in_the_checkout_where_its_settings_are():
    unit = read_unit()
    assert unit["ExecStart"] == f"{unit['WorkingDirectory']}/.venv/bin/poetbot serve"


def test_the_images_download_step_needs_only_the_hubs_client(vision_model):
    [(_, line)] = read_stages()["model"][1]
    [step] = re.findall(r"python -B -c '(.*?)'", line)
    others = ["numpy", "opencc", "PIL", "pydantic", "torch"]
    hidden = f"import sys; sys.modules.update(dict.fromkeys({others}))"
    subprocess.run([sys.executable, "-c", f"{hidden}; {step}"], check=True)


@pytest.mark.parametrize(("python", "wanted"), [("3.13", True), ("3.14", False)])
def test_gensim_is_installed_only_where_it_has_a_wheel(python, wanted):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    [gensim] = (found for found in map(Requirement, listed) if found.name == "gensim")
    assert gensim.marker.evaluate({"python_version": python}) == wanted


@pytest.mark.parametrize(
    "command", [COMPOSE["redis"]["command"], pod("redis", "StatefulSet")["containers"][0]["args"]]
)
async def test_redis_as_deployed_has_a_password_and_no_risks(command):
    password = command[command.index("--requirepass") + 1]
    with bare_redis(*command[1:]) as url:
        async with connect(url) as stranger, connect(f"{url}?password={quote(password)}") as redis:
            assert await risks(redis) == []
            with pytest.raises(AuthenticationError):
                await stranger.ping()
