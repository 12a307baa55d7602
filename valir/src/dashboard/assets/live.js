// Keeps a page fresh, and saves some clicks. Every page works without it.

const PERIOD_MS = 3000;

/** @type {HTMLButtonElement | null} */
const toggle = document.querySelector("#live");

/**
 * Whether replacing it would take something from under the user's hands.
 * @param {Element} region
 * @returns {boolean}
 */
function isInUse(region) {
  const selection = getSelection();
  return (
    region.matches(":focus-within, :has(:checked, a:hover, button:hover)") ||
    (selection !== null && !selection.isCollapsed && selection.containsNode(region, true))
  );
}

/** @returns {Promise<boolean>} whether the server gave the page */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  // The job that this page shows has ended.
  if (response.status === 404) location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const replacement = fresh.getElementById(region.id);
    if (replacement && !isInUse(region) && !replacement.isEqualNode(region)) {
      region.replaceWith(replacement);
    }
  }
  return response.ok;
}

/** @param {HTMLButtonElement} button */
async function keepFresh(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const isOn = button.ariaPressed !== "true";
    button.ariaPressed = String(isOn);
    button.textContent = isOn ? "Live" : "Frozen";
  });
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
    if (!document.hidden && button.ariaPressed === "true") {
      const isFresh = await refresh().catch(() => false);
      button.classList.toggle("stale", !isFresh);
      if (button.ariaPressed === "true") button.textContent = isFresh ? "Live" : "Out of date";
    }
  }
}

if (toggle && document.querySelector("[data-live]")) keepFresh(toggle);

document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.matches("[data-all]")) {
    for (const box of target.form?.querySelectorAll("input") ?? []) box.checked = target.checked;
  }
});

document.addEventListener("keydown", (event) => {
  /** @type {HTMLInputElement | null} */
  const search = document.querySelector("main [type=search]") ?? document.querySelector("[type=search]");
  if (event.key === "/" && search && !document.activeElement?.matches("[type=search]")) {
    event.preventDefault();
    search.focus();
  }
});
