// Hands the microphone's samples to the page as 16-bit PCM, a tenth of a second at a time.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    samples = [];

    process([[channel = []]]) {
      this.samples.push(...channel);
      if (this.samples.length >= sampleRate / 10) {
        this.port.postMessage(Int16Array.from(this.samples, (one) => 32767 * Math.max(-1, Math.min(1, one))));
        this.samples = [];
      }
      return true;
    }
  },
);
