// Offer a job's output as files.
import { byId, make } from "./dom.js";

const TYPES = { json: "application/json", html: "text/html" };

/** Make the buttons of this job save `contents()[format]`, in a file that `name()` names. */
export function offerDownloads(job, name, contents) {
  byId(`${job}-downloads`).onclick = ({ target: { dataset: { format } } }) => {
    if (!format) return;
    const href = URL.createObjectURL(new Blob([contents()[format]], { type: TYPES[format] }));
    make("a", { href, download: `${name().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
}
