import { createHash } from "node:crypto"

/** An id in the form of a UUID that is the same whenever these parts are, so also after a resume. */
export const stableId = (...parts: ReadonlyArray<string | number>): string =>
  createHash("sha256")
    .update(parts.join("/"))
    .digest("hex")
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*$/, "$1-$2-8$3-8$4-$5")
