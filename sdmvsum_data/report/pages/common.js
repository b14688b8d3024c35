"use strict";

// A click on a command copies it. The style sheet also selects it, for browsers that refuse.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".command")) return;
  navigator.clipboard?.writeText(target.textContent).then(() => {
    target.classList.add("copied");
    setTimeout(() => target.classList.remove("copied"), 1200);
  }, () => {});
});
