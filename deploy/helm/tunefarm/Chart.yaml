apiVersion: v2
name: tunefarm
description: A shared auto-tuning farm for tensor programs
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"
