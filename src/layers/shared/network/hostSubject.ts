import type { Subject } from "../../../services/Permissions.js"

/** As rules see it: in lower case, with a number written out as an address, and without a port or a final dot. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/\.+$/, "")

export const hostSubject = (host: string, reaches?: string): Subject => ({
  kind: "labels",
  labels: [`domain:${host}`],
  ...(reaches !== undefined && { reaches })
})
