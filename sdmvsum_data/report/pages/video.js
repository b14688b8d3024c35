"use strict";

const length = Number(document.body.dataset.length);
const player = document.querySelector("video");
const cues = [...document.querySelectorAll(".cue")];

function mark(time) {
  document.body.style.setProperty("--now", `${Math.min(100, (100 * time) / length)}%`);
  for (const cue of cues) cue.classList.toggle("now", cue.dataset.time <= time + 0.01 && time < cue.dataset.end);
}

document.addEventListener("click", ({ target, clientX }) => {
  const timed = target.closest("[data-time]"), box = target.closest(".axis")?.getBoundingClientRect();
  if (!timed && !box) return;
  const time = timed ? Number(timed.dataset.time) : (length * (clientX - box.left)) / box.width;
  if (player) player.currentTime = time;
  mark(time);
});

// One pixel for each digit, stretched by the style sheet.
for (const canvas of document.querySelectorAll("[data-heat]")) {
  const digits = [...canvas.dataset.heat];
  Object.assign(canvas, { width: digits.length, height: 1 });
  const context = canvas.getContext("2d");
  context.fillStyle = getComputedStyle(canvas).color;
  digits.forEach((digit, x) => {
    context.globalAlpha = (digit / 9) ** 2;
    context.fillRect(x, 0, 1, 1);
  });
}

// The event can come while the frame before is still the one that would be drawn, so the new one is awaited too.
// Browsers now and then announce none, such as in a hidden tab or after a seek within one frame.
async function nextFrame(video, event) {
  const presented = new Promise((resolve) => video.requestVideoFrameCallback(resolve));
  await new Promise((resolve) => video.addEventListener(event, resolve, { once: true }));
  await Promise.race([presented, new Promise((resolve) => setTimeout(resolve, 1500))]);
}

// Frames that the report did not store are drawn here, by a second player that is never shown.
async function drawFrames() {
  const canvases = [...document.querySelectorAll(".frame canvas")];
  if (!canvases.length || !player.videoWidth) return;
  const video = Object.assign(document.createElement("video"), { src: player.currentSrc, muted: true });
  await nextFrame(video, "loadeddata");
  for (const [time, showing] of Map.groupBy(canvases, (canvas) => Number(canvas.parentNode.dataset.time))) {
    video.currentTime = time + 0.001;
    await nextFrame(video, "seeked");
    for (const canvas of showing) {
      const scale = Math.min(canvas.width / video.videoWidth, canvas.height / video.videoHeight);
      const width = scale * video.videoWidth, height = scale * video.videoHeight;
      canvas.getContext("2d").drawImage(video, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
      canvas.classList.add("drawn");
    }
  }
}

if (player) {
  player.ontimeupdate = () => mark(player.currentTime);
  player.addEventListener("loadedmetadata", drawFrames, { once: true });
  player.querySelector("source:last-of-type").onerror = () => {
    player.hidden = true;
    document.getElementById("unplayable").hidden = false;
  };
  // Its first attempt may have ended before these listeners were there.
  player.load();
}
