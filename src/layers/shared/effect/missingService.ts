/** Effect reports a missing service as a plain defect, so its message is all there is to go by. */
export const missingServiceKey = (message: string): string | undefined =>
  /^Service not found: (.+?)(?: \(|$)/.exec(message)?.[1]
