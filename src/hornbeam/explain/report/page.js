// Folding, zooming and dragging the tree. The browser lays it out.
const byId = (id) => document.getElementById(id);
const frame = byId("window");
const canvas = byId("canvas");
const questions = [...canvas.querySelectorAll("button.box")];
let scale = 1;

function zoomTo(wanted) {
  const before = scale;
  const [x, y] = [frame.scrollLeft + frame.clientWidth / 2, frame.scrollTop + frame.clientHeight / 2];
  canvas.style.zoom = scale = Math.min(Math.max(wanted, 0.05), 4);
  frame.scrollTo((x * scale) / before - frame.clientWidth / 2, (y * scale) / before - frame.clientHeight / 2);
}

// A tree at the top of the page is fitted to what is left of the first screen.
function fit() {
  const { width, height } = canvas.getBoundingClientRect();
  const top = frame.getBoundingClientRect().top + scrollY;
  const tallest = top < innerHeight / 2 ? innerHeight - top - 12 : 0.84 * innerHeight;
  const room = Math.min((frame.clientWidth - 6) / width, tallest / height);
  zoomTo(Math.min(scale * room, 1.25));
}

for (const question of questions) {
  question.onclick = () => (question.ariaExpanded = question.ariaExpanded !== "true");
}
byId("expand").onclick = () => questions.forEach((question) => (question.ariaExpanded = true));
byId("collapse").onclick = () => questions.forEach((question, place) => (question.ariaExpanded = place === 0));
byId("zoom-in").onclick = () => zoomTo(scale * 1.25);
byId("zoom-out").onclick = () => zoomTo(scale / 1.25);
byId("fit").onclick = fit;

frame.onpointermove = (event) => {
  if (event.buttons === 1 && event.pointerType === "mouse") frame.scrollBy(-event.movementX, -event.movementY);
};
frame.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomTo(scale * Math.exp(-event.deltaY / 400));
}, { passive: false });
fit();
fit(); // Text does not shrink quite in step with the zoom.
