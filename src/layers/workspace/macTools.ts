import * as fs from "node:fs"
import * as path from "node:path"
import type { Policy } from "./Policy.js"

/** Apple's `mktemp` ignores TMPDIR unless it is given a template. */
const mktemp = `#!/bin/sh
case " $* " in
  *" -t "*|*" -dt "*) for last; do :; done; case " $* " in *" -d"*) set -- -d;; *) set --;; esac; set -- "$@" "$TMPDIR/$last.XXXXXXXXXX";;
  *XXX*) ;;
  *) set -- "$@" "$TMPDIR/tmp.XXXXXXXXXX";;
esac
exec /usr/bin/mktemp "$@"
`

/**
 * With no mounts on macOS, programs are pointed away from what is hidden: the user's temp folder, and `.npmrc`. The
 * folder has a new name each time, since commands can plant links beside it.
 */
export const macVariables = (
  { zones, tempDir }: Pick<Policy, "zones" | "tempDir">,
  searched: string
): Record<string, string> => {
  const folder = fs.mkdtempSync(path.join(tempDir, "tools-"))
  fs.writeFileSync(path.join(folder, "mktemp"), mktemp, { flag: "wx", mode: 0o755 })
  const settings = zones.find((zone) => zone.shows !== undefined && zone.path.endsWith("npmrc"))?.shows
  if (settings !== undefined) fs.writeFileSync(path.join(folder, "npmrc"), settings, { flag: "wx" })
  return {
    PATH: `${folder}${path.delimiter}${searched}`,
    // The cache of Apple's `git` and `make`.
    xcrun_db: path.join(tempDir, "xcrun_db"),
    ...(settings !== undefined && { NPM_CONFIG_USERCONFIG: path.join(folder, "npmrc") })
  }
}
