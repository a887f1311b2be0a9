// Paper has no folds to open, so a printout has the answers to questions. It never has a solution.

addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details")].filter(
    (fold) => !fold.open && !fold.querySelector(".spoiler"),
  );
  closed.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});
