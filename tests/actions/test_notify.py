from pathlib import Path

import great_expectations as gx
import pytest
from great_expectations.checkpoint import SlackNotificationAction

import ge_spatial as gs
from tests.actions.service import service
from tests.support import Layer, cli, parcels


def drops():
    return gs.ExpectDropRateResidueToBeLow(id_column="parcel_id")


def test_a_saved_action_sends_findings_and_retries(monkeypatch):
    with service(503) as (url, received):
        monkeypatch.setenv("CATALOG_URL", f"{url}/layers/7")
        monkeypatch.setenv("TOKEN", "s3cret")
        headers = {"Authorization": "Bearer ${TOKEN}"}
        notify = gs.NotifyAction(
            url="${CATALOG_URL}", method="patch", headers=headers, notify_on="warn"
        )
        context = gx.get_context(mode="file", project_root_dir=".")
        layer = Layer(drops(), context=context, actions=[notify])
        layer.checkpoint = gx.get_context(mode="file").checkpoints.get("weekly")
        layer.deliver(parcels(200))
        layer.deliver(parcels(100), read_only=True)
        assert not received
        layer.deliver(parcels(100))
    first, second = received
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"]
    assert (second.method, second.path) == ("PATCH", "/layers/7")
    assert second.headers["Authorization"] == "Bearer s3cret"
    assert second.body["findings"][0]["count"] == 100
    assert not [p for p in Path("gx").rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()]


@pytest.mark.parametrize(
    ("answers", "cause"),
    [((500, 500), "status 500"), ((302,), "status 302"), ((None, None), "did not answer in time")],
)
def test_a_failing_endpoint_is_reported_and_skips_nothing(answers, cause):
    parcels().to_parquet("parcels.parquet")
    with service(*answers) as (dead, tried), service() as (alive, received):
        Path("check.yml").write_text(
            "source: parcels.parquet\nno_docs: true\nactions:\n"
            f"- {{type: notify, url: '{dead.replace('//', '//me:s3cret@')}/s3cret', retries: 1, "
            "timeout: 0.3, headers: {X-Api-Key: s3cret}}\n"
            f"- {{type: notify, url: '{alive}'}}\n"
        )
        ran = cli("run", "check.yml")
    assert (ran.status, len(tried), len(received)) == (3, len(answers), 1)
    assert cause in ran.out
    assert "s3cret" not in ran.out + ran.err
    assert [action["ok"] for action in received[0].body["actions"]] == [False]
    assert len(gs.history(None, "parcels")) == 1


def test_a_typed_secret_is_refused_where_it_could_be_saved():
    with pytest.raises(gs.CheckError, match="password"):
        gs.NotifyAction(url="https://me:s3cret@catalogue.example/")
    with pytest.raises(ValueError, match="VARIABLE"):
        gs.NotifyAction(url="https://catalogue.example/", headers={"Authorization": "s3cret"})


def test_the_stock_slack_action_works_with_our_results():
    with service() as (url, received):
        slack = SlackNotificationAction(name="slack", slack_webhook=url, notify_on="failure")
        layer = Layer(drops(), actions=[slack])
        layer.deliver(parcels(200))
        layer.deliver(parcels(100))
    (message,) = received
    assert "parcels" in str(message.body)


def test_the_stock_email_renders_our_results():
    email = gx.checkpoint.EmailAction(
        name="email", smtp_address="127.0.0.1", smtp_port="25", receiver_emails="a@b.example"
    )
    layer = Layer(drops())
    layer.deliver(parcels(200))
    title, page = email.renderer.render(layer.result(parcels(100)))
    assert "False" in title
    assert "Failed" in page
