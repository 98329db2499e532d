export default { id: "invoices", kind: "standard", run: () => null }
