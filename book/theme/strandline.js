// Opens the folded text that a reader cannot do without: in print, and where a search leads.

addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details")].filter(
    (fold) => !fold.open && !fold.querySelector(".spoiler"),
  );
  closed.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});

addEventListener("load", () => {
  for (const found of document.querySelectorAll(".prediction mark")) {
    found.closest("details.prediction")?.setAttribute("open", "");
  }
});
