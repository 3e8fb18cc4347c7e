// The files that the page makes.

const ESCAPES = {
  srt: (line) => line.replace(/[<{&\\]|--(?=>)/g, "$&\u2060"), // An invisible joiner breaks up any markup.
  vtt: (line) => line.replace(/[<>&]/g, (sign) => ({ "<": "&lt;", ">": "&gt;", "&": "&amp;" })[sign]),
};

export function subtitles(cues, form) {
  const clock = (seconds) =>
    new Date(Math.round(seconds * 1000)).toISOString().slice(11, 23).replace(".", form === "srt" ? "," : ".");
  const blocks = cues.map(({ start, end, lines }, number) =>
    [number + 1, `${clock(start)} --> ${clock(end)}`, ...lines.map(ESCAPES[form]), "", ""].join("\n"),
  );
  return (form === "vtt" ? "WEBVTT\n\n" : "") + blocks.join("");
}

export function wav(pieces, rate) {
  const size = pieces.reduce((sum, piece) => sum + piece.byteLength, 0);
  const [u16, u32] = [Uint16Array, Uint32Array].map((kind) => (...numbers) => kind.from(numbers));
  const format = ["fmt ", u32(16), u16(1, 1), u32(rate, 2 * rate), u16(2, 16)];
  return new Blob(["RIFF", u32(36 + size), "WAVE", ...format, "data", u32(size), ...pieces], { type: "audio/wav" });
}
