import type { Escalation } from "../../../services/Permissions.js"

/** What a narrow escalation asks for, to follow "wants to". */
export const describeOpening = ({ git, folder, host }: Escalation): string =>
  host !== undefined
    ? `reach ${host}`
    : `write ${[...(git === true ? ["to git"] : []), ...(folder === undefined ? [] : [`in ${folder}`])].join(" and ")}`
