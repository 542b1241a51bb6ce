package settings

import "regexp"

var timeWithCapitalM = regexp.MustCompile(`(?i:(timeout|grace|_ttl|repeat_window|backoff|max_wait|open_for|absent_after))` +
	`(["']?\s*:\s*["']?[0-9.]+ ?)M`)

// withMinutesRespelt keeps the meaning of a tool that was registered in format 1, where a time of 2M was two minutes.
func withMinutesRespelt(definition string) string {
	return timeWithCapitalM.ReplaceAllString(definition, "${1}${2}m")
}
