import { subtitles, wav } from "./files.js";
import { SAYINGS } from "./sayings.js";

const $ = (id) => document.getElementById(id);
const TEXT = "conversation.item.input_audio_transcription";
let language = navigator.language.startsWith("ko") ? "ko" : "en";
let name, texts, cues, isBusy, stopListening;

function translate() {
  document.documentElement.lang = language;
  for (const part of document.querySelectorAll("[data-says]")) {
    part.textContent = `${SAYINGS[language][part.dataset.says]} ${part.dataset.detail ?? ""}`.trim();
  }
}

function say(part, says, detail = "") {
  Object.assign(part.dataset, { says, detail });
  part.classList.toggle("failed", says === "failed");
  translate();
}

const keywords = () => $("keywords").value.split(",").map((one) => one.trim()).filter(Boolean);
const key = () => $("key").value.trim();

async function call(path, options) {
  const response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${key()}` } });
  if (response.status === 401) $("locked").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

function showSegment(text, event) {
  texts.push(text);
  cues.push(...event.cues);
  for (const { word, start, end } of event.words) {
    const button = Object.assign(document.createElement("button"), { textContent: word });
    Object.assign(button.dataset, { start, end });
    $("text").append(button, " ");
  }
  if (!event.words.length) $("text").append(`${text} `);
}

function setSound(blob) {
  URL.revokeObjectURL($("player").src);
  Object.assign($("player"), { src: URL.createObjectURL(blob), hidden: false });
}

async function run(title, work) {
  if (isBusy) return;
  [name, texts, cues, isBusy] = [title, [], [], true];
  for (const id of ["text", "settled", "unsettled"]) $(id).replaceChildren();
  $("player").pause();
  $("downloads").hidden = $("player").hidden = $("choose").disabled = $("microphone").disabled = true;
  try {
    await work();
    say($("status"), texts.length ? "done" : "silent");
  } catch (error) {
    say($("status"), "failed", error.message);
  }
  isBusy = $("choose").disabled = $("microphone").disabled = false;
  $("downloads").hidden = !texts.length;
}

async function upload(file) {
  say($("status"), "working");
  await call("v1/models"); // A wrong key shows before a long upload.
  setSound(file);
  const body = new FormData();
  Object.entries({ file, stream: true, response_format: "verbose_json" }).forEach((field) => body.append(...field));
  keywords().forEach((one) => body.append("keywords[]", one));
  const response = await call("v1/audio/transcriptions", { method: "POST", body });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = "", read; !(read = await reader.read()).done; ) {
    const blocks = (held + read.value).split("\n\n");
    held = blocks.pop();
    for (const event of blocks.map((block) => JSON.parse(block.slice("data: ".length)))) {
      if (event.error) throw new Error(event.error.message);
      if (event.type === "transcript.text.done") return;
      showSegment(event.delta.trim(), event);
    }
  }
  throw new Error(SAYINGS[language].cut);
}

async function listen() {
  if (!navigator.mediaDevices) throw new Error(SAYINGS[language].insecure);
  await call("v1/models");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  const [context, pieces] = [new AudioContext(), []];
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(microphone).connect(capture);
    await converse(capture.port, context.sampleRate, pieces);
  } finally {
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
    stopListening = null;
    say($("microphone"), "record");
    setSound(wav(pieces, context.sampleRate));
  }
}

function converse(port, rate, pieces) {
  const url = new URL("v1/realtime", location.href.replace(/^http/, "ws"));
  const socket = new WebSocket(url, ["realtime", ...(key() ? [`openai-insecure-api-key.${key()}`] : [])]);
  const send = (type, fields) => socket.send(JSON.stringify({ type, ...fields }));
  socket.onopen = () => {
    const input = { format: { type: "audio/pcm", rate }, transcription: { keywords: keywords() } };
    send("session.update", { session: { type: "transcription", audio: { input } } });
    port.onmessage = ({ data }) => {
      pieces.push(data);
      send("input_audio_buffer.append", { audio: btoa(String.fromCharCode(...new Uint8Array(data.buffer))) });
    };
    stopListening = () => {
      port.onmessage = null;
      $("microphone").disabled = true;
      send("input_audio_buffer.commit");
      send("input_audio_buffer.clear"); // Its answer comes after the last text.
    };
    $("microphone").disabled = false;
    say($("microphone"), "stop");
    say($("status"), "listening");
  };
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error(SAYINGS[language].cut));
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === `${TEXT}.delta`) {
        $("settled").append(event.delta);
        $("unsettled").textContent = event.unsettled;
      } else if (event.type === `${TEXT}.completed`) {
        for (const id of ["settled", "unsettled"]) $(id).replaceChildren();
        if (event.transcript) showSegment(event.transcript, event);
      } else if (event.error) reject(new Error(event.error.message));
      else if (event.type === "input_audio_buffer.cleared") resolve();
    };
  }).finally(() => socket.close());
}

const take = (file) => file && run(file.name.replace(/\.[^.]*$/, ""), () => upload(file));

$("language").onclick = () => {
  language = language === "ko" ? "en" : "ko";
  translate();
};
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = "";
};
$("microphone").onclick = () => (stopListening ? stopListening() : run("microphone", listen));
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.toggle("over", event.type === "dragover");
  if (event.type === "drop") take(event.dataTransfer.files[0]);
};
$("text").onclick = ({ target }) => {
  if (!target.dataset.start || $("player").hidden) return;
  $("player").currentTime = target.dataset.start;
  $("player").play();
};
$("player").onerror = ({ target }) => (target.hidden = true);
$("player").ontimeupdate = ({ target: { currentTime } }) => {
  for (const word of $("text").children) {
    word.classList.toggle("playing", word.dataset.start <= currentTime && currentTime < word.dataset.end);
  }
};
$("downloads").onclick = ({ target: { value: form } }) => {
  if (!form) return;
  const href = URL.createObjectURL(new Blob([form === "txt" ? `${texts.join("\n")}\n` : subtitles(cues, form)]));
  Object.assign(document.createElement("a"), { href, download: `${name}.${form}` }).click();
  URL.revokeObjectURL(href);
};

translate();
call("v1/models").catch(() => {}); // It shows the field for a key, if one is needed.
