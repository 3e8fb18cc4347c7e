"""The server's page, in headless Chromium."""

import shutil
from dataclasses import replace

import pysubs2
import pytest
from playwright.sync_api import expect, sync_playwright

from kospeech.inference.output.subtitles import as_subtitles
from tests.server.conftest import serving, wav

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed.")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def recording(talk, tmp_path_factory):
    (path := tmp_path_factory.mktemp("page") / "회의.wav").write_bytes(wav(talk))
    return path


@pytest.fixture(scope="module")
def browser(recording):
    microphone = "--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={recording}"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--use-fake-ui-for-media-stream", *microphone]
        )


@pytest.fixture
def page(browser):
    page, hosts, errors = browser.new_page(locale="ko-KR"), set(), []
    page.on("request", lambda request: hosts.add(request.url.removeprefix("blob:").split(":")[1]))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert (hosts, errors) == ({"//127.0.0.1"}, [])


def downloaded(page, form):
    with page.expect_download() as download:
        page.click(f"button[value={form}]")
    return download.value.path().read_text("utf-8")


def test_a_file_gives_words_that_play_and_text_and_subtitles(page, server, recognizer, recording):
    wanted = recognizer.recognize(recording)
    page.goto(server.url)
    page.set_input_files("#file", recording)
    expect(page.get_by_role("status")).to_contain_text("끝났습니다")
    expect(page.locator("#text")).to_have_text(wanted.text)
    page.locator("#text button").last.click()
    assert page.evaluate("player.currentTime") >= wanted.segments[-1].words[-1].start - 0.01
    assert downloaded(page, "txt").split() == wanted.text.split()
    for form in ("srt", "vtt"):
        texts = downloaded(page, form), as_subtitles(wanted.segments, form)
        assert pysubs2.SSAFile.from_string(texts[0]).equals(pysubs2.SSAFile.from_string(texts[1]))
    page.click("#language")
    expect(page.get_by_role("status")).to_contain_text("Done")


def test_text_stays_text_and_an_error_is_shown(page, server, recognizer, recording, monkeypatch):
    markup, decode = "<img/src=x>", recognizer.backend.decode
    monkeypatch.setattr(
        recognizer.backend,
        "decode",
        lambda *given: [replace(one, text=markup, words=[]) for one in decode(*given)],
    )
    page.goto(server.url)
    page.set_input_files("#file", {"name": "a.wav", "mimeType": "audio/wav", "buffer": b"words"})
    expect(page.get_by_role("status")).to_contain_text("unreadable audio")
    page.set_input_files("#file", recording)
    expect(page.locator("#text")).to_contain_text(markup)
    assert "&lt;img" in downloaded(page, "vtt")


def test_the_microphone_gives_text_once_the_key_is_typed(page, recognizer):
    with serving(recognizer, key="secret") as server:
        page.goto(server.url)
        page.fill("#key", "secret")
        page.click("#microphone")
        expect(page.locator("#text button").first).to_be_visible()
        page.click("#microphone")
        expect(page.get_by_role("status")).to_contain_text("끝났습니다")
        expect(page.locator("#player")).to_have_js_property("readyState", 4)
        assert page.evaluate("player.duration") > 2
