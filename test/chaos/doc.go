// Package chaos is the fault run: real registries fail in every way while their
// instances churn, and each answer is compared with what was registered.
// "make chaos" runs it; docs/reliability.md gives the method.
package chaos
