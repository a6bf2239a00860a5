// Follow places in a text through an edit. As on the server, they count code points.

/** Compare two versions of a text, and give functions that move a place or a span from the first to the second. */
export function follow(before, after) {
  // A text box turns each \r\n into \n, which is no edit.
  const lost = [];
  const old = [...before].filter((letter, at, all) => {
    const isLost = letter === "\r" && all[at + 1] === "\n";
    if (isLost) lost.push(at);
    return !isLost;
  });
  const unbroken = (place) => place - lost.filter((at) => at < place).length;
  const now = [...after];
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const editEnd = old.length - tail;
  const growth = now.length - old.length;

  function place(given) {
    const at = unbroken(given);
    return at <= head ? at : at >= editEnd ? at + growth : head;
  }

  /** Give null for a span that the edit has cut across, or replaced. */
  function span(given) {
    const [start, end] = [unbroken(given.start), unbroken(given.end)];
    if (end <= head) return { start, end };
    if (start >= editEnd) return { start: start + growth, end: end + growth };
    const holdsEdit = start <= head && editEnd <= end && editEnd - head < end - start;
    return holdsEdit ? { start, end: end + growth } : null;
  }

  return { place, span };
}
