// Every sound is one tone that slides from one pitch to another, so there are no files to load.

/** @type {Record<string, { wave: OscillatorType, from: number, to: number, seconds: number }>} */
const SOUNDS = {
  shot: { wave: "triangle", from: 620, to: 140, seconds: 0.09 },
  hit: { wave: "sine", from: 1100, to: 1500, seconds: 0.07 },
  hurt: { wave: "square", from: 190, to: 70, seconds: 0.14 },
  explosion: { wave: "sawtooth", from: 130, to: 22, seconds: 0.7 },
  dash: { wave: "sine", from: 160, to: 640, seconds: 0.18 },
  pickup: { wave: "triangle", from: 440, to: 1320, seconds: 0.3 },
};

/** @type {AudioContext | undefined} */
let audio;

/** A browser lets a page start its sound only during a click or a key press. @param {boolean} isOn */
export function switchSound(isOn) {
  audio?.close();
  audio = isOn ? new AudioContext() : undefined;
}

/**
 * @param {string} name
 * @param {number} volume Up to 1.
 */
export function play(name, volume) {
  if (!audio || volume <= 0.05) return;
  const { wave, from, to, seconds } = SOUNDS[name];
  const [start, end] = [audio.currentTime, audio.currentTime + seconds];
  const [tone, loudness] = [new OscillatorNode(audio, { type: wave }), new GainNode(audio)];
  tone.frequency.setValueAtTime(from, start).exponentialRampToValueAtTime(to, end);
  loudness.gain.setValueAtTime(0.12 * volume ** 2, start).exponentialRampToValueAtTime(0.0001, end);
  tone.connect(loudness).connect(audio.destination);
  tone.start();
  tone.stop(end);
}
