#pragma once

/* Tells systemd, if that started the server. */
void systemd_notify(const char *state);
